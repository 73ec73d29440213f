"""The default kind on the test parts of the public data sets."""

import deciban as db
from benchmarks.timing import data_folder
from tests.classify.test_reference_data import TABLES, TEXT, measure, parts

if __name__ == "__main__":
    for name in TEXT | TABLES:
        train, test = parts(data_folder(), name)
        accuracy, log_loss, calibration_error = measure(db.Classifier().fit(*train), *test)
        print(f"| {name} | {accuracy:.2f}% | {log_loss:.3f} | {calibration_error:.3f} |", flush=True)
