"""The photo, prepared for one solve."""
