"""The plugin for napari. napari.yaml lists what it offers."""
