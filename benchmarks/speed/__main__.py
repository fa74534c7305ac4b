"""Prints the estimators' tables of docs/performance.md. Run it on an idle machine."""

import argparse
import sys
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.speed import cross_validation, kernel_fits
from svmbench import InputError
from svmbench.experiment.provenance import this_machine

SECTIONS = {
    "fits": kernel_fits.fits,
    "threads": kernel_fits.threads,
    "small": kernel_fits.small,
    "multiclass": kernel_fits.multiclass,
    "predict": kernel_fits.predicting,
    "cv": cross_validation.cross_validation,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder with the data files; without it, generators stand in")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    warnings.filterwarnings("ignore", module="sklearn|onedal|daal4py")
    print(this_machine(), "" if arguments.data else "\nGenerated data, in the shapes of the sets that are named.")
    with threadpool_limits(1):
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](arguments.data)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
