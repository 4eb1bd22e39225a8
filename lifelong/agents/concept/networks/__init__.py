"""Small neural networks with hand-written gradients, for the teachers. No concept needs one to act."""
