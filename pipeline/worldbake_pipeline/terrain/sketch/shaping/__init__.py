"""The features that guide erosion, on the global grid. Heights are in cells. `landscape/guided.py` joins them."""
