"""The inputs of one case at one size, as models, frames and files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

import bellmark as bm
from timing import families

CAVES = {"cells": families.CAVE_CELLS, "slip": 0.1, "gamma": 0.99}
EPISODE = 25  # steps of a logged one


@dataclass(frozen=True)
class Inputs:
    """Each method takes a usual size, and multiplies it by `scale`."""

    seed: int
    scale: float
    folder: Path

    @property
    def unscaled(self):
        return replace(self, scale=1)

    def count(self, usual, least=10):
        return max(round(usual * self.scale), least)

    def arrays(self, family, states):
        return getattr(families, family)(self.count(states), self.seed)

    def model(self, family, states, **settings):
        if family == "caves":
            return bm.from_grid(self.map(states), **CAVES | settings)
        if family == "plant":
            return families.plant(self.count(states), self.seed, **settings)
        return bm.from_arrays(*self.arrays(family, states), **settings)

    def map(self, cells):
        return families.caves(self.count(cells), self.seed)

    def map_file(self, cells):
        text = tomli_w.dumps({"map": "\n".join(self.map(cells)), **CAVES}, multiline_strings=True)
        return self.file(f"{cells}.toml", lambda path: path.write_text(text, encoding="utf-8"))

    def table(self, rows):
        """The forums' transitions, with names for labels."""
        P, R = self.arrays("forums", rows // 20)
        entries = P.tocoo()
        state, action = np.divmod(entries.row, R.shape[1])
        frame = pl.DataFrame({"state": state, "action": action, "next_state": entries.col})
        return frame.with_columns(
            state=pl.format("page {}", "state"),
            action=pl.format("link {}", "action"),
            next_state=pl.format("page {}", "next_state"),
            probability=entries.data,
            reward=R.ravel()[entries.row].round(3),
        )

    def log_file(self, rows):
        """Random choices in the fishery, which has a state for each 250 rows."""

        def write(path):
            mdp = self.model("fishery", rows // 250, gamma=0.9, max_steps=EPISODE)
            episodes = self.count(rows // EPISODE, 40)
            bm.simulate(mdp, "random", episodes=episodes, seed=self.seed).write_csv(path)

        return self.file(f"log-{rows}.csv", write)

    def file(self, name, write):
        """Written by the first case that needs it."""
        path = self.folder / f"{self.scale:g}-{name}"
        if not path.exists():
            write(unfinished := self.output(path.suffix))
            unfinished.replace(path)
        return path

    def output(self, suffix):
        return self.folder / f"output{suffix}"
