"""Ready-made LD: single matrices in several formats, and folders of windows."""
