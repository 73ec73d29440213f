"""Train on a few model-written messages, and explain one answer. Run by `make demo`."""

from pathlib import Path

import deciban as db
from deciban.cli.output import note_compiling
from deciban.compiled import compile_listeners

compile_listeners.append(note_compiling)
examples, text = Path(__file__).parent, "cheap meds now"

print(f'The default kind, trained on examples/messages.csv, on "{text}":\n')
print(db.Classifier().fit(db.LabelledFile(examples / "messages.csv")).explain(text))

print("\nThe textbook's multinomial kind with Laplace smoothing, trained on the same file:\n")
print(db.Classifier("multinomial", alpha=1).fit(db.LabelledFile(examples / "messages.csv")).explain(text))

print("\nThe same, trained on only the file's first four rows, as one can check by hand (6/7):\n")
four = ["cheap meds now", "cheap pills", "meeting now", "project meeting notes"]
print(db.Classifier("multinomial", alpha=1).fit(four, ["spam", "spam", "ham", "ham"]).explain(text))
