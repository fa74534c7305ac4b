#!/usr/bin/env bash
# Resolves svmbench's dependencies for each supported platform and Python, with nothing to compile:
# once as `pip install .` would, and once with the pinned versions that `make` installs.
set -euo pipefail
cd "$(dirname "$0")/.."
failed=0
for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 x86_64-apple-darwin aarch64-apple-darwin; do
    for python in 3.11 3.12 3.13; do
        export MACOSX_DEPLOYMENT_TARGET=13.0
        # cvxopt has no wheel for Python 3.13 on an older macOS.
        [ "$python" = 3.13 ] && MACOSX_DEPLOYMENT_TARGET=15.0
        # connection-pool, which Snakemake needs, is plain Python and has no wheel.
        resolve=(uv pip compile --quiet --no-header --no-annotate --python-platform "$platform" --python-version "$python")
        wheels=(--only-binary :all: --no-binary connection-pool)
        if newest=$("${resolve[@]}" pyproject.toml) &&
            "${resolve[@]}" "${wheels[@]}" - <<<"$newest" >/dev/null &&
            "${resolve[@]}" "${wheels[@]}" -c constraints.txt pyproject.toml >/dev/null; then
            echo "ok      $platform, Python $python"
        else
            echo "FAILED  $platform, Python $python"
            failed=1
        fi
    done
done
exit $failed
