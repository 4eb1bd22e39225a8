"""Carries a comparison out: runs the jobs that are not finished, then reads every store and writes the results."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count

from lifelong.agents import AGENTS, agent_class
from lifelong.comparison.inputs import current_store
from lifelong.comparison.parcels import Parcel
from lifelong.comparison.plan import Job, plan_jobs
from lifelong.comparison.workers import Outcomes, run_here, run_locally, run_on_cluster
from lifelong.core.errors import LifelongError
from lifelong.core.interrupts import interruptible
from lifelong.evaluation.history import History, read_history
from lifelong.evaluation.results import Results, shared_scales
from lifelong.evaluation.study import Failure, Findings, Study
from lifelong.report.documents import comparison_document
from lifelong.report.figures import check_format, write_figures
from lifelong.report.knowledge import KnowledgeSample, read_knowledge
from lifelong.report.page import write_page
from lifelong.report.saving import saving
from lifelong.report.tables import write_tables
from lifelong.store import Store
from lifelong.tasks.curriculum import load_curriculum
from lifelong.tasks.task import Curriculum
from lifelong.training.loading import warm_up
from lifelong.training.plan import Request


class SweepStatus(NamedTuple):
    """How many jobs have ended, counting those that were finished before."""

    ended: int
    jobs: int


Listener = Callable[[SweepStatus | str], None]


@dataclass(frozen=True)
class Sweep:
    """The options of `compare`, which documents them."""

    curriculum: Any
    out: Path
    agents: Sequence[str]
    seeds: int
    first_seed: int
    labels: bool
    references: bool
    settings: Mapping[str, Any]
    scale_steps: float
    jobs: int | None
    scheduler: str | None
    figure_format: str

    def command(self) -> str:
        """The command line that gives the same results."""
        source = "FILE" if isinstance(self.curriculum, Curriculum | dict) else str(self.curriculum)
        words = ["lifelong", "compare", "--curriculum", source, "--agents", ",".join(self.agents)]
        words += ["--seeds", str(self.seeds)]
        words += ["--first-seed", str(self.first_seed)] if self.first_seed else []
        words += ["--scale-steps", f"{self.scale_steps:g}"] if self.scale_steps != 1 else []
        words += [] if self.labels else ["--no-labels"]
        words += [] if self.references else ["--no-references"]
        words += [word for key, value in self.settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]
        return shlex.join([*words, "--out", "DIR"])


@interruptible()
def run(sweep: Sweep, listen: Listener) -> Study:
    check_format(sweep.figure_format)
    if sweep.jobs is not None and sweep.jobs < 1:
        raise LifelongError(f"--jobs is {sweep.jobs}, but must be 1 or more. Leave it out to use all cores.")
    curriculum = sweep.curriculum if isinstance(sweep.curriculum, Curriculum) else load_curriculum(sweep.curriculum)
    base = Request(curriculum, labels=sweep.labels, settings=sweep.settings, references=sweep.references, rules=False)
    out = sweep.out.expanduser().absolute()
    seeds = range(sweep.first_seed, sweep.first_seed + sweep.seeds)
    jobs = plan_jobs(base, sweep.agents, seeds, sweep.scale_steps, out / "runs")
    try:
        (out / "runs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LifelongError(f"Cannot make the folder {out}: {error.strerror}.") from error

    jobs = [replace(job, store=current_store(job.store)) for job in jobs]
    histories, failures = _train_all(jobs, sweep, listen)
    if not histories:
        raise failure_error(f"Every job failed. The first: {failures[0].message}", failures)
    finished = [job for job in jobs if job.store in histories]
    scales = shared_scales([histories[job.store] for job in finished])
    agents = [
        Findings.of(Results(name, [histories[job.store] for job in finished if job.name == name], scales, factor))
        for name, factor in {job.name: job.step_factor for job in finished}.items()
    ]
    study = Study(curriculum.name, curriculum.description, agents, sweep.command(), failures)

    with saving(out / "results.json") as draft:
        draft.write_text(json.dumps(comparison_document(study), allow_nan=False, indent=1), encoding="utf-8")
    write_tables(study, out)
    write_figures(study, out / "figures", sweep.figure_format)
    write_page(study, _knowledge(finished, histories), out / "report.html")
    return study


def failure_error(message: str, failures: list[Failure]) -> LifelongError:
    """An error whose traceback goes on with that of the first job that failed."""
    error = LifelongError(message)
    error.add_note(failures[0].traceback)
    return error


def _train_all(jobs: list[Job], sweep: Sweep, listen: Listener) -> tuple[dict[Path, History], list[Failure]]:
    histories: dict[Path, History] = {}
    failures: dict[Path, Failure] = {}

    def collect(job: Job, failure: Failure | None = None) -> None:
        try:
            if not failure and (history := _finished(job)):
                histories[job.store] = history
        except LifelongError as error:
            failure = job.failure(error)
        if failure:
            failures[job.store] = failure
            listen(f"{job.name}, seed {job.seed} failed. {failure.message}")

    for job in jobs:
        collect(job)
    if histories:
        listen(f"Skipping {len(histories)} of {len(jobs)} jobs, which are finished.")
    if waiting := [job for job in jobs if job.store not in histories and job.store not in failures]:
        listen(SweepStatus(len(jobs) - len(waiting), len(jobs)))
        with closing(_outcomes(waiting, sweep, listen)) as outcomes:
            for job, failure in outcomes:
                collect(job, failure)
                listen(SweepStatus(len(histories) + len(failures), len(jobs)))
    return histories, [failures[job.store] for job in jobs if job.store in failures]


def _outcomes(jobs: list[Job], sweep: Sweep, listen: Listener) -> Outcomes:
    travels = {name: Parcel.of(job.request, job.specs).can_travel() for name, job in {j.name: j for j in jobs}.items()}
    sent, here = [job for job in jobs if travels[job.name]], [job for job in jobs if not travels[job.name]]
    if here:
        listen(
            "An environment or an agent cannot be copied to another process, so its jobs run in this one, in turn, "
            "and start afresh at every call. Define it in a module to avoid that."
        )
    if sent and sweep.scheduler is not None:
        yield from run_on_cluster(sent, sweep.scheduler)
    elif sent:
        for agent in {str(job.request.agent) for job in sent} & AGENTS.keys():
            # Once here, and not in every process at the same time.
            warm_up(agent_class(agent), listen, sent[0].signatures)
        yield from run_locally(sent, sweep.jobs or cpu_count())
    yield from run_here(here)


def _finished(job: Job) -> History | None:
    """The job's results, unless there is still something to train."""
    if not job.store.exists():
        return None
    with Store(job.store) as store:
        history = read_history(store)
    if len(history.runs) > 1 or history.removals:
        raise LifelongError(f"{job.store} was changed after the comparison. Move it away to run this job again.")
    if not history.runs or history.runs[0].status != "finished":
        return None
    if not job.request.references:
        return history.without_references()
    return history if all(stage.task in history.references for stage in history.stages) else None


def _knowledge(jobs: list[Job], histories: dict[Path, History]) -> KnowledgeSample | None:
    """That of the first job which has concepts."""
    for job in jobs:
        if histories[job.store].size.get("concepts"):
            with Store(job.store) as store:
                return read_knowledge(store)
    return None
