"""Models for use: trained on all the images, saved in a folder, calibrated, and wary of the unfamiliar."""

MIN_CONFIDENCE = 0.8
"""Below this, by default, an answer is unsure."""
