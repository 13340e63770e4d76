"""Train all candidates, and choose among them by their held-out votes."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from pemfc_embedded.models.base import Float32, Float64
from pemfc_embedded.progress import Progress
from pemfc_embedded.train.committee.candidates import Candidate, Goal, ridge_candidates, train_recipe
from pemfc_embedded.train.committee.combine import fit_gate, gate_shares
from pemfc_embedded.train.committee.features import Features
from pemfc_embedded.train.committee.folds import Folds
from pemfc_embedded.train.committee.recipes import Recipe

MAX_THREADS = 8


@dataclass(frozen=True)
class Ballot:
    """The networks in the order of their recipes, and last the best linear model."""

    folds: Folds
    candidates: list[Candidate]
    votes: Float64
    """[candidates, rows], held out."""


def hold_ballots(
    recipes: Sequence[Recipe],
    features: Features,
    goal: Goal,
    splits: Sequence[Folds],
    rng: np.random.Generator,
    progress: Progress,
) -> list[Ballot]:
    def votes_of(candidates: list[Candidate], folds: Folds) -> Float64:
        standardised = features.standardised(candidates[0].features)
        return np.array([c.held_out_votes(standardised, folds.of_row, goal) for c in candidates])

    def train(recipe: Recipe, folds: Folds, stream: np.random.Generator) -> tuple[list[Candidate], Float64]:
        candidates = train_recipe(recipe, features, goal, folds, stream)
        return candidates, votes_of(candidates, folds)

    ballots = []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS))
    try:
        for done, folds in enumerate(splits):
            jobs = [
                pool.submit(train, r, folds, s) for r, s in zip(recipes, rng.spawn(len(recipes)), strict=True)
            ]
            linear = ridge_candidates(features, goal, folds)
            linear_votes = votes_of(linear, folds)
            best = int(np.square(linear_votes - goal.votes).sum(axis=1).argmin())
            candidates, votes = [], []
            for count, job in enumerate(jobs, 1):
                candidates += job.result()[0]
                votes.append(job.result()[1])
                progress("Training", (done + count / len(jobs)) / len(splits))
            ballots.append(
                Ballot(folds, [*candidates, linear[best]], np.vstack([*votes, linear_votes[best]]))
            )
    finally:
        pool.shutdown(cancel_futures=True)
    return ballots


@dataclass(frozen=True)
class Election:
    """Chooses the members and their gate from some of the rows."""

    errors: Float64
    """[ballots, candidates, rows]"""
    choose: Callable[[Float64], Float64]
    gate_inputs: Float32 | None

    def decide(self, rows: np.ndarray) -> tuple[np.ndarray, Float64, Float64]:
        """The members, their gate, and their shares [members, rows] in every row of the table."""
        errors = self.errors[:, :, rows]
        # Each way to split counts alike, however hard it is.
        best = np.sqrt(np.square(errors).mean(axis=2).min(axis=1)) + 1e-12
        shares = self.choose(np.hstack(list(errors / best[:, None, None])))
        members = np.flatnonzero(shares)
        if self.gate_inputs is None:
            return members, shares[None, members], np.repeat(shares[members, None], len(rows), axis=1)
        gate = fit_gate(self.gate_inputs[rows], errors[0, members], shares[members])
        return members, gate, gate_shares(gate, self.gate_inputs)

    def cross_validate(self, folds: Folds) -> Float64:
        """Shares [candidates, rows], each row's decided without its fold: choosing earns no credit."""
        shares = np.zeros(self.errors.shape[1:])
        for fold in range(folds.count):
            held_out = folds.of_row == fold
            members, _, everywhere = self.decide(~held_out)
            shares[np.ix_(members, held_out)] = everywhere[:, held_out]
        return shares
