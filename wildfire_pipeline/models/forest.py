"""A random forest."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import skops.io
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier

from wildfire_pipeline.models.base import Model, Size
from wildfire_pipeline.models.loop import Course, Plan, train
from wildfire_pipeline.samples.rows import Samples

if TYPE_CHECKING:
    from optuna import Trial

TREES_PER_STEP = 16
LEAST_VOTE = 1e-4


class _Growing:
    """It sees the samples unweighted, so that fires fill more of each tree. Calibration restores their rate."""

    device = "cpu"

    def __init__(self, training: Samples, plan: Plan) -> None:
        settings, names = dict(plan.settings), training.varying()
        self.trees, self.values, self.labels = settings.pop("trees"), training.matrix(names), training.labels
        drawn = min(settings.pop("samples_per_tree"), len(training))
        forest = RandomForestClassifier(**settings, max_samples=drawn, random_state=plan.seed, warm_start=True)
        self.model = Forest(forest, names)

    def step(self, index: int) -> None:
        trees = min((index + 1) * TREES_PER_STEP, self.trees)
        self.model.forest.set_params(n_estimators=trees, n_jobs=-1).fit(self.values, self.labels)
        self.model.forest.set_params(n_jobs=1)  # Threads would add up the votes in a different order each time.

    def validation_loss(self) -> float:
        raise NotImplementedError("More trees do not overfit, so a forest is not stopped early.")

    def keep(self) -> None:
        """Every tree is kept."""

    def save(self) -> bytes:
        return self.model.to_bytes()

    def restore(self, content: bytes) -> None:
        self.model = Forest.from_bytes(content)


class Forest(Model):
    def __init__(self, forest: RandomForestClassifier, names: list[str]) -> None:
        self.forest, self.names = forest, names

    @classmethod
    def fit(cls, training: Samples, validation: Samples | None, plan: Plan) -> tuple[Self, Course]:
        learner = _Growing(training, plan)
        course = train(learner, plan, -(-learner.trees // TREES_PER_STEP))
        return cls(learner.model.forest, learner.model.names), course

    @staticmethod
    def suggest(trial: "Trial") -> dict[str, Any]:
        return {
            "trees": trial.suggest_int("trees", 50, 500),
            "max_depth": trial.suggest_int("max_depth", 6, 18),
            "min_samples_split": trial.suggest_int("min_samples_split", 2, 20),
            "min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 100, log=True),
        }

    def log_odds(self, samples: Samples) -> np.ndarray:
        return logit(self.forest.predict_proba(samples.matrix(self.names))[:, 1].clip(LEAST_VOTE, 1 - LEAST_VOTE))

    def size(self, samples: Samples) -> Size:
        trees = [estimator.tree_ for estimator in self.forest.estimators_]
        return Size(parameters=sum(tree.node_count for tree in trees), flops=sum(tree.max_depth for tree in trees))

    def to_bytes(self) -> bytes:
        return skops.io.dumps([self.forest, self.names])

    @classmethod
    def from_bytes(cls, content: bytes, device: str = "cpu") -> Self:
        return cls(*skops.io.loads(content, trusted=["sklearn.tree._tree.Tree"]))
