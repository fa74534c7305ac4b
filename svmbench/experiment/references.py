"""Solving each chosen problem tightly, once, as the yardstick for every solver's suboptimality."""

from dataclasses import dataclass, field

from svmbench.config.sections import REFERENCE_SOLVER
from svmbench.core.task import certify_task
from svmbench.experiment.assessment import Reference, facts_of
from svmbench.experiment.boundaries import boundary_of, is_drawn
from svmbench.experiment.jobs import Choice, ProblemRecord
from svmbench.experiment.problems import Instance
from svmbench.experiment.records.arrays import Boundary, SolutionWriter
from svmbench.experiment.splitting import SplitData
from svmbench.solvers.driver import solve_task

# On so many rows, a tighter gap needs a certificate that skips no kernel value, and takes far longer than the fits.
LARGE_ROWS, LARGE_GAP = 100_000, 1e-5


@dataclass
class ReferenceSolver:
    """Solves references, and collects their solutions, their boundaries and what a reader should know."""

    data: SplitData
    gap: float
    seconds: float
    store: SolutionWriter
    notes: list[str] = field(default_factory=list)
    boundaries: list[Boundary] = field(default_factory=list)

    def settle(self, case: ProblemRecord, choice: Choice) -> ProblemRecord:
        """The case with its parameters and its reference, or with the reason why it can't be set."""
        case = case.model_copy(update={"choice": choice})
        try:
            instance = Instance.of(self.data, choice)
        except Exception as error:  # a user's kernel may raise anything
            return case.failed(error)
        case = case.model_copy(update={"n_train": len(instance.train_labels), "facts": facts_of(instance, None)})
        gap = self.gap
        if case.n_train >= LARGE_ROWS and not instance.task.whole.kernel.is_linear:
            gap = LARGE_GAP
            self.notes.append(f"The reference for {case} aims at gap {gap:g}, so suboptimality may be that much less.")
        result = solve_task(instance.task, REFERENCE_SOLVER, gap, self.seconds, seed=self.data.sampling.seed)
        if result.status not in ("solved", "infeasible"):
            self.notes.append(
                f"The reference for {case} is not tight, so suboptimality may be overstated: {result.message}"
            )
        if result.solutions is None or result.certificate is None:
            return case
        if is_drawn(case, choice) and not result.certificate.infeasible:
            self.boundaries.append(boundary_of(self.data.dataset.name, case, instance, result.certificate))
        certificate = certify_task(instance.task, result.solutions)  # with no target, as `verify` will
        reference = Reference.certified(instance.task, certificate)
        found = {
            "facts": facts_of(instance, certificate),
            "reference_dual": reference.dual,
            "constant_primal": reference.constant_primal,
            "reference_solution": self.store.add(result.solutions),
            "cut_off": case.cut_off or result.status == "timeout",
        }
        return case.model_copy(update=found)
