"""The papers' environments. Importing this package registers them with Gymnasium as `lifelong/NAME-v0`."""

from gymnasium import register

register("lifelong/Berry-v0", "lifelong.envs.berry:Berry")
register("lifelong/NoisyBerry-v0", "lifelong.envs.berry:NoisyBerry")
register("lifelong/Grid-v0", "lifelong.envs.grid:Grid", max_episode_steps=100)
register("lifelong/DiscreteCatch-v0", "lifelong.envs.catch:DiscreteCatch")
register("lifelong/ContinuousCatch-v0", "lifelong.envs.catch:ContinuousCatch")
register("lifelong/CartPole-v0", "lifelong.envs.cartpole:CartPole", max_episode_steps=500, reward_threshold=475)
register("lifelong/TicTacToe-v0", "lifelong.envs.tictactoe:TicTacToe")
