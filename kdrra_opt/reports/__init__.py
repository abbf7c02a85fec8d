"""Tables and figures in, one offline page and files for a paper out. Nothing here solves."""
