"""What the baselines share: a layout of sensors and actions, a replay memory, and the rules of Q-learning."""
