"""Leading small streams around sites, after all the rivers are fixed, so that a site changes nothing far away.

- `reaches` chooses the segments to remove, and `rerouting` finds a new course from each stream that this cuts off.
- `courses` holds the result, and applies it to a window's segments and to a table of rivers.

For the terms, see `hydrology`.
"""
