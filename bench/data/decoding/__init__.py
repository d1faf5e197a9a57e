"""From a file's bytes to an upright 8-bit picture."""

DECODING_VERSION = 2
"""Raise it when DICOM or deep files come to give other pixels, so that runs on them get new ids."""
