"""Future models: what retraining may make of today's classifier, and the balls around them."""
