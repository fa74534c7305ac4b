"""prepare → select → (vary) → measure → aggregate → draw → summarise. svmbench.workflow.plan lists the jobs."""

from svmbench.workflow.wiring import Experiment

# As a module, this workflow has only the config that it is handed. Any config file is its parent's.
own_files = workflow.modifier.is_main_snakefile() and (workflow.configfiles or workflow.overwrite_configfiles)
experiment = Experiment(config, own_files or None)
RESULTS = experiment.results
WORK = f"{RESULTS}/work"


rule prepare:
    """Read a dataset, and check that it can be split."""
    output:
        record=f"{WORK}/prepare/{{key}}.json",
        data=f"{WORK}/prepare/{{key}}.npz",
    params:
        job=experiment.command,
        title=experiment.title,
    threads: 1
    resources:
        mem_mb=experiment.memory_mb,
        runtime=experiment.minutes,
    priority: 2
    message:
        "{params.title}"
    shell:
        "{params.job:q} {wildcards.key} {threads} {output:q}"


rule select:
    """Cross-validate one kernel on one dataset, and solve the chosen problems tightly."""
    input:
        unpack(experiment.inputs),
    output:
        record=f"{WORK}/select/{{key}}.json",
        solutions=f"{WORK}/select/{{key}}.solutions.npz",
        boundaries=f"{WORK}/select/{{key}}.boundaries.npz",
    log:
        f"{WORK}/logs/{{key}}.log",
    params:
        job=experiment.command,
        title=experiment.title,
    threads: 1
    resources:
        mem_mb=experiment.memory_mb,
        runtime=experiment.minutes,
    priority: 1
    message:
        "{params.title}"
    shell:
        "{params.job:q} {wildcards.key} {threads} {output:q} {log:q} {input.data:q}"


rule vary:
    """Set the problems of the studies along the number of rows and along C."""
    input:
        unpack(experiment.inputs),
    output:
        record=f"{WORK}/vary/{{key}}.json",
        solutions=f"{WORK}/vary/{{key}}.solutions.npz",
        boundaries=f"{WORK}/vary/{{key}}.boundaries.npz",
    params:
        job=experiment.command,
        title=experiment.title,
    threads: 1
    resources:
        mem_mb=experiment.memory_mb,
        runtime=experiment.minutes,
    priority: 1
    message:
        "{params.title}"
    shell:
        "{params.job:q} {wildcards.key} {threads} {output:q} {input.data:q} {input.cases:q}"


rule measure:
    """Time one solver to each target gap on every problem of one dataset."""
    input:
        unpack(experiment.inputs),
    output:
        record=f"{WORK}/measure/{{key}}.json",
        solutions=f"{WORK}/measure/{{key}}.solutions.npz",
    log:
        f"{WORK}/logs/{{key}}.log",
    params:
        job=experiment.command,
        title=experiment.title,
    threads: experiment.config.timing.threads
    resources:
        mem_mb=experiment.memory_mb,
        runtime=experiment.minutes,
        **experiment.node_sharing,
    priority: experiment.priority
    message:
        "{params.title}"
    shell:
        "{params.job:q} {wildcards.key} {threads} {output:q} {log:q} {input.data:q} {input.cases:q}"


rule aggregate:
    """Gather the jobs' outputs into a results folder that stands on its own."""
    input:
        experiment.everything,
    output:
        stamp=experiment.stamp("aggregate"),
        # Without `update`, Snakemake would delete the last results before the job starts.
        manifest=update(report(f"{RESULTS}/manifest.json", category="Results")),
        runs=update(report(f"{RESULTS}/runs.csv", category="Results")),
        others=update(experiment.other_files),
    params:
        job=experiment.command,
    localrule: True
    message:
        f"Writing {RESULTS}"
    shell:
        "{params.job:q} aggregate {threads} {output.stamp:q} {output.manifest:q}"


rule draw:
    """Build the report, whenever the results, its settings or its code have changed."""
    input:
        manifest=rules.aggregate.output.manifest,
        others=rules.aggregate.output,
    output:
        stamp=experiment.stamp("draw"),
        page=update(report(experiment.page, category="Report")),
    params:
        job=experiment.command,
    threads: 8
    localrule: True
    message:
        "Building the report"
    shell:
        "{params.job:q} draw {threads} {output:q} {input.manifest:q}"


rule summarise:
    """Print the ranking and the failures. Asking for this runs the whole experiment."""
    input:
        manifest=rules.aggregate.output.manifest,
        page=rules.draw.output.page,
        drawn=rules.draw.output.stamp,
    output:
        stamp=experiment.stamp("summarise"),
    params:
        job=experiment.command,
    localrule: True
    message:
        "Summing up"
    shell:
        "{params.job:q} summarise {threads} {output:q} {input.manifest:q} {input.page:q}"


rule report:
    """Rebuild the report from the results folder alone. With no inputs, it can never set off a fit."""
    params:
        job=experiment.command,
        paths=[*map(str, rules.draw.output), str(rules.draw.input.manifest)],
    threads: 8
    localrule: True
    message:
        f"Rebuilding {experiment.page}"
    shell:
        "{params.job:q} draw {threads} {params.paths:q}"


rule archive:
    """Pack the results, the report and all that is needed to check them into one file."""
    input:
        experiment.before_archiving,
        manifest=rules.aggregate.output.manifest,
        page=rules.draw.output.page,
        drawn=rules.draw.output.stamp,
    output:
        stamp=experiment.stamp("archive"),
        archive=update(experiment.archive),
    params:
        job=experiment.command,
    localrule: True
    message:
        "Writing {output.archive}"
    shell:
        "{params.job:q} archive {threads} {output:q} {input.manifest:q} {input.page:q}"


experiment.locate(rules.aggregate.output.manifest)
