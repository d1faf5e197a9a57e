"""Training, augmentation and frozen features, on torch."""

ENGINE_VERSION = 1
"""Part of every run's id and cache key. Raise it when a change here or in tuning can alter a result.

Rounding alone does not count, since it also differs between processors and thread counts.
"""
