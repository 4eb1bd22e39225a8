"""A persistent lifelong-learning agent that grows a graph of concepts."""
