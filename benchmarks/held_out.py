"""Two plants that no constant of an agent may be chosen on, each with an engineer's controller.

Their ids are `benchmarks.held_out:Dosing-v0` and `benchmarks.held_out:Boiler-v0`.
"""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box


class Dosing(gym.Env):
    """Two hours of neutralising acid waste water in a stirred tank, minute by minute.

    It shows the pH, the inflow in L/min, and the inflow's conductivity in µS/cm, which follows its acid roughly. Now
    and then another batch of waste arrives. The action is caustic soda in mL/min. The reward is minus its cost, and
    minus half the squared distance of the pH from 7. Only the time limit ends an episode.
    """

    sensor_names = ("ph", "inflow", "conductivity")
    observation_space = Box(np.float32([0, 0, 0]), np.float32([14, 1000, 10_000]))
    action_space = Box(0, 1200, (1,), np.float32)

    LITRES, MMOL_PER_ML = 4000, 5
    BUFFER, PH_SLOPE = 0.08, 0.9
    """The titration curve is pH = 7 + PH_SLOPE × asinh(excess / BUFFER), with the excess of base in mmol/L."""
    SALTS, PER_MMOL = 600, 400
    """The conductivity without acid, and what a mmol/L of it adds."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.excess = self.np_random.normal(0, 0.2)
        self.inflow, self.acid = self.np_random.uniform(220, 380), self.np_random.uniform(2, 10)
        return self._measure(), {}

    def step(self, action):
        rng, dose = self.np_random, float(np.clip(action[0], 0, 1200))
        base = self.MMOL_PER_ML * dose * rng.normal(1, 0.02)
        self.excess += (base - self.inflow * (self.acid + self.excess)) / self.LITRES
        self.inflow = np.clip(self.inflow + 0.05 * (300 - self.inflow) + rng.normal(0, 20), 100, 500)
        if rng.random() < 0.04:
            self.acid = rng.uniform(2, 10)
        return self._measure(), float(-0.0002 * dose - 0.5 * (self._ph() - 7) ** 2), False, False, {}

    def _ph(self):
        return 7 + self.PH_SLOPE * np.arcsinh(self.excess / self.BUFFER)

    def _measure(self):
        true = [self._ph(), self.inflow, self.SALTS + self.PER_MMOL * self.acid]
        space = self.observation_space
        return np.float32(np.clip(self.np_random.normal(true, [0.05, 6, 120]), space.low, space.high))


def ratio_control(obs):
    """Doses for the acid that flows in, and for most of the excess that the titration curve implies."""
    ph, inflow, conductivity = obs
    acid = (conductivity - Dosing.SALTS) / Dosing.PER_MMOL
    excess = Dosing.BUFFER * np.sinh((ph - 7) / Dosing.PH_SLOPE)
    return np.float32([np.clip((inflow * acid - 0.7 * Dosing.LITRES * excess) / Dosing.MMOL_PER_ML, 0, 1200)])


class Boiler(gym.Env):
    """A gas-fired steam boiler under a changing load, in steps of 20 s.

    It shows the pressure in Pa, the water level in mm, the steam drawn in kg/h, the heat that the lagging burner gives
    in kW, and the water's conductivity in µS/cm. The level swells with the heat. The actions are gas in m³/h, and
    feed water and blowdown in kg/h. The reward is the steam's worth less the gas, and less penalties for pressure off
    10 bar, level off 0 and conductivity above 3,000. Outside 7 to 13 bar or ±100 mm the boiler trips, which costs 100
    and ends the episode.
    """

    sensor_names = ("pressure", "level", "steam", "heat", "conductivity")
    action_names = ("gas", "feed", "blowdown")
    observation_space = Box(np.float32([0, -500, 0, -500, 0]), np.float32([2e6, 500, 6000, 5000, 20_000]))
    action_space = Box(np.float32([0, 0, 0]), np.float32([450, 7000, 1200]))

    HOURS, SETPOINT = 20 / 3600, 1e6
    KWH_PER_M3, KWH_TO_BOIL, KWH_TO_WARM, LOST_KW = 8.5, 0.56, 0.1, 40
    PA_PER_KWH, KG_PER_MM, WATER_KG, FEED_CONDUCTIVITY = 3100, 4.5, 3000, 400

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pressure, self.water, self.steam, self.conductivity = self.np_random.uniform(
            [0.95e6, -25, 2000, 2700], [1.05e6, 25, 3800, 3200]
        )
        self.load, self.heat = self.steam, (self.KWH_TO_BOIL + self.KWH_TO_WARM) * self.steam
        return self._measure(), {}

    def step(self, action):
        gas, feed, blowdown = np.clip(action, self.action_space.low, self.action_space.high).tolist()
        rng, steam = self.np_random, self.steam
        self.heat += 0.4 * (self.KWH_PER_M3 * gas * rng.normal(1, 0.02) - self.heat)
        spare_kw = self.heat - self.KWH_TO_BOIL * steam - self.KWH_TO_WARM * feed - self.LOST_KW
        self.pressure += self.PA_PER_KWH * spare_kw * self.HOURS
        self.water += (feed - steam - blowdown) * self.HOURS / self.KG_PER_MM
        salts = feed * self.FEED_CONDUCTIVITY - blowdown * self.conductivity
        self.conductivity += salts * self.HOURS / self.WATER_KG
        if rng.random() < 0.03:
            self.load = rng.uniform(1200, 4600)
        self.steam += 0.3 * (self.load - steam) + rng.normal(0, 60)

        bar_off, level = (self.pressure - self.SETPOINT) / 1e5, self._level()
        tripped = bool(abs(bar_off) > 3 or abs(level) > 100)
        penalty = 0.3 * bar_off**2 + 0.1 * (level / 50) ** 2 + 0.001 * max(0, self.conductivity - 3000)
        reward = (0.055 * steam - 0.45 * gas) * self.HOURS - penalty - 100 * tripped
        return self._measure(), float(reward), tripped, False, {}

    def _level(self):
        return self.water + 0.015 * (self.heat - 2000)

    def _measure(self):
        true = [self.pressure, self._level(), self.steam, self.heat, self.conductivity]
        return np.float32(self.np_random.normal(true, [2000, 3, 40, 20, 15]))


def three_loops(obs):
    """Proportional loops on conductivity, level and pressure, each with the load fed forward."""
    pressure, level, steam, _, conductivity = obs
    blowdown = np.clip(0.155 * steam + 5 * (conductivity - 2970), 0, 1200)
    feed = np.clip(steam + blowdown - 60 * level, 0, 7000)
    kw = Boiler.KWH_TO_BOIL * steam + Boiler.KWH_TO_WARM * feed + Boiler.LOST_KW + 0.012 * (Boiler.SETPOINT - pressure)
    return np.float32([np.clip(kw / Boiler.KWH_PER_M3, 0, 450), feed, blowdown])


gym.register("Dosing-v0", Dosing, max_episode_steps=120)
gym.register("Boiler-v0", Boiler, max_episode_steps=200)
