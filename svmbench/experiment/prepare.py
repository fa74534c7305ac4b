"""The `prepare` job: read a dataset once, and check that it can be split."""

from pathlib import Path

from svmbench.data.loading import load_dataset
from svmbench.experiment.jobs import Prepared, PrepareJob
from svmbench.experiment.splitting import SplitData


def prepare(job: PrepareJob, record: Path, data: Path) -> None:
    dataset = load_dataset(job.dataset, job.sampling.seed)
    job.require_unchanged_files()
    splits_hash = SplitData(dataset, job.sampling).splits_hash
    dataset.save(data)
    summary, grouped = dataset.summary.to_json(), dataset.groups is not None
    Prepared(summary=summary, hash=dataset.content_hash, splits_hash=splits_hash, grouped=grouped).write(record)
