"""What a user of each peer would run in place of a command: `python wide_peers.py JOB ARGUMENT…`."""

import pickle
import sys
from pathlib import Path


def read(path):
    import pandas

    rows = pandas.read_excel(path, engine="calamine") if path.endswith(".xlsx") else pandas.read_csv(path)
    labels = rows.pop("label")
    if "text" in rows:
        return rows, rows["text"], labels
    return rows, rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category")), labels


def classifier(features):
    if features.ndim == 2:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier()
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    has_spaces = " " in features[0]
    return make_pipeline(
        CountVectorizer() if has_spaces else CountVectorizer(analyzer="char", ngram_range=(1, 2)),
        MultinomialNB(),
    )


def train(path):
    _, features, labels = read(path)
    Path("peer.pickle").write_bytes(pickle.dumps(classifier(features).fit(features, labels)))


def predict(path):
    model, (rows, features, _) = pickle.loads(Path("peer.pickle").read_bytes()), read(path)
    chances = model.predict_proba(features)
    rows.assign(prediction=model.classes_[chances.argmax(1)], probability=chances.max(1)).to_csv("peer.csv")


def one_text(text):
    print(pickle.loads(Path("peer.pickle").read_bytes()).predict_proba([text]))


def evaluate(path):
    from sklearn.metrics import classification_report
    from sklearn.model_selection import cross_val_predict

    _, features, labels = read(path)
    print(classification_report(labels, cross_val_predict(classifier(features), features, labels)))


def inference(path, *findings):
    import pyagrum

    network = pyagrum.loadBN(path)
    engine = pyagrum.LazyPropagation(network)
    engine.setEvidence(dict(finding.split("=") for finding in findings))
    return network, engine


def query(*arguments):
    network, engine = inference(*arguments)
    for name in network.names():
        print(name, engine.posterior(name).tolist())


def most_probable(*arguments):
    _network, engine = inference(*arguments)  # the engine does not keep its network alive
    print(engine.mpe())


def convert(path):
    import pyagrum

    pyagrum.saveBN(pyagrum.loadBN(path), "peer.xdsl")


def sample(path, rows):
    import pyagrum

    pyagrum.generateSample(pyagrum.loadBN(path), int(rows), "peer.csv", with_labels=True)


def learn(path):
    import pyagrum

    learner = pyagrum.BNLearner(path)
    learner.useGreedyHillClimbing(), learner.useScoreBIC(), learner.useSmoothingPrior()
    pyagrum.saveBN(learner.learnBN(), "peer.bif")


def infer(model, path):
    import runpy

    import numpy as np
    import numpyro

    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    import jax
    from numpyro.infer import MCMC, NUTS

    kernel = NUTS(runpy.run_path(model)["model"])
    mcmc = MCMC(kernel, num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
    mcmc.run(jax.random.key(0), *np.loadtxt(path, delimiter=",", skiprows=1).T)
    mcmc.print_summary()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
