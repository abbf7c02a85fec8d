"""Users' models, and the numeric space in which they are compared."""
