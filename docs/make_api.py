"""Write the API reference from the signatures and docstrings: `python docs/make_api.py`."""

import dataclasses
import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

OPENING = """\
# API reference

`import deciban as db`. What this page and the others name is public; the rest may change. Results print
in a terminal and in a notebook, and their `to_dict()` is what `--json` prints. Every error that your
input can cause is a `db.DecibanError`, which is a `ValueError`. `help(…)` gives types and examples, and
`deciban COMMAND --help` the options of a command. `python docs/make_api.py` writes this page."""

# Each public name, and its public members besides the fields of a record.
PUBLIC = {
    "Classifying": {
        "Classifier": "fit partial_fit forget calibrate merge predict predict_proba predict_log_proba "
        "answers decide explain estimate_prior score inspect save load classes_ class_count_ roles_ layout_ "
        "policy_ report_",
        "LabelledFile": "",
        "TableFile": "columns batches notes",
        "ReadOptions": "",
        "Predictions": "notes",
        "evaluate": "",
        "classify.tokenize": "",
        "classify.Evaluation": "calibration_error save_report",
        "classify.report.Report": "",
        "classify.inspection.Inspection": "",
    },
    "Bayes' rule": {
        "Belief": "update weigh explain most_probable ties top odds decibans hypothesis against steps "
        "log_evidence evidence_probability notes",
        "bayes": "",
        "screen": "",
        "rate": "",
        "Costs": "read choose expected choose_many actions states",
        "Beta": "update mean interval predictive log_marginal_likelihood probability_above distribution",
        "Dirichlet": "update mean marginal interval predictive log_marginal_likelihood distribution",
        "Gamma": "update mean interval predictive log_marginal_likelihood probability_above distribution",
        "Normal": "update interval sd_interval predictive log_marginal_likelihood distribution",
        "belief.vary_prior": "",
        "belief.read_hypotheses": "",
        "belief.Step": "",
        "belief.Screening": "ppv npv probability sensitivity specificity lr_positive lr_negative frequencies",
        "belief.Rates": "",
        "belief.PriorSweep": "posterior posteriors",
        "belief.Choice": "expected_cost",
    },
    "Networks": {
        "Network": "load save query joint most_probable explain next_tests query_table sample do enumerate "
        "learn from_records d_separated markov_blanket summary draw counts variables states parents nodes "
        "notes report",
        "JointTable": "probability condition marginal query independent variables states table",
        "InfluenceDiagram": "load solve decisions",
        "DynamicNetwork": "hidden_markov load save filter smooth predict most_likely_path log_evidence "
        "tracker learn unroll variables states report",
        "network.Answer": "marginals intervals effective_samples log_evidence method standard_errors verdict",
        "network.Explanation": "",
        "network.Ranking": "",
        "network.Strategy": "policy choose expected_utility utilities",
        "network.Report": "",
        "network.temporal.Track": "array marginals to_frame log_evidence",
        "network.temporal.Path": "states probability log_probability to_frame",
        "network.temporal.Tracker": "update extend predict steps log_evidence",
        "network.ImpossibleEvidence": "conflict",
        "network.TooLarge": "",
    },
    "Programs": {
        "infer": "",
        "Inference": "run prior",
        "program.compare": "",
        "program.load_model": "",
        "program.Posterior": "summary predict predictive loo log_likelihood sensitivity to_table to_arviz "
        "report marginals observed draws verdict method log_evidence",
        "program.Verdict": "trusted",
        "program.Problem": "",
        "program.Summary": "",
        "program.Loo": "elpd se trusted",
        "program.Comparison": "best standings is_clear",
        "program.Sensitivity": "influences prior_driven",
    },
    "Mail, server and cluster": {
        "SpamFilter": "learn sync forget check check_all filter status",
        "mail.read_messages": "",
        "mail.Thresholds": "",
        "mail.Verdict": "",
        "mail.Changes": "",
        "mail.Status": "",
        "server.serve": "",
        "server.create_app": "",
        "Cluster": "with_predictions predictions close",
    },
}


def call(name, function):
    """How a call is spelt, without the types."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return name + re.sub(r"=\w+\(.*?\)", "=…", str(inspect.Signature(parameters)))


def gist(thing):
    return " ".join((inspect.getdoc(thing) or "").partition("\n\n")[0].split())


def fields(kind):
    names = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return [name for name in getattr(kind, "_fields", names) if not name.startswith("_")]


def entry(path, members):
    thing, is_main = resolve_name(f"deciban.{path}"), "." not in path
    name = f"db.{path}" if is_main else f"deciban.{path}"
    is_called = is_main or not inspect.isclass(thing)
    attributes, lines = [] if is_called else fields(thing), []
    for member in members.split():
        found = getattr(thing, member, None)
        if callable(found):
            lines.append(f"- `{call(member, found)}`: {gist(found)}")
        elif hasattr(found, "__get__") and gist(found):
            lines.append(f"- `{member}`: {gist(found)}")
        elif member not in attributes:
            attributes.append(member)
    parts = [f"### {name}", f"`{call(name, thing)}`" * is_called, gist(thing), "\n".join(lines)]
    if attributes:
        parts.append(f"Attributes: {', '.join(f'`{attribute}`' for attribute in attributes)}.")
    return "\n\n".join(filter(None, parts))


def page():
    parts = [OPENING]
    for title, names in PUBLIC.items():
        parts += [f"## {title}", *map(entry, names, names.values())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
