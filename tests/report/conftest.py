import pytest

from svmbench.config.sections import ReportSettings
from svmbench.report.build import build_report
from tests.report.folders import HOSTILE, experiment, varied


@pytest.fixture(scope="session")
def varied_report(tmp_path_factory):
    project = tmp_path_factory.mktemp("varied")
    return build_report(varied(project / "results"), project / "report", ReportSettings(formats=["svg", "pdf"])).parent


@pytest.fixture(scope="session")
def hostile_report(tmp_path_factory):
    """The folder of a report in which every name and message looks like code or markup."""
    project = tmp_path_factory.mktemp("hostile")
    results = experiment(
        project / "results",
        datasets=HOSTILE,
        solvers=HOSTILE,
        kernels=["$k$_%", "rbf"],
        losses=["hinge", "logistic"],
        message=" ".join(HOSTILE[2:] + HOSTILE[:2]),
    )
    return build_report(results, project / "report", ReportSettings(formats=["svg"])).parent
