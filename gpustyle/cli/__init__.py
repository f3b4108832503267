"""The commands. They parse and print, and import torch only when there is work."""
