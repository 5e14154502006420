"""Erosion at full resolution. Each process has a finite reach, so that regions can run it apart."""
