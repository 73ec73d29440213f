"""A spam filter: the classifier's features, counts and weights over a store of learnt messages."""

from typing import TYPE_CHECKING

from deciban.lazy import lazy_names

if TYPE_CHECKING:
    from deciban.mail.mailboxes import Message as Message
    from deciban.mail.mailboxes import read_messages as read_messages
    from deciban.mail.results import Changes as Changes
    from deciban.mail.results import Status as Status
    from deciban.mail.results import Thresholds as Thresholds
    from deciban.mail.results import Verdict as Verdict
    from deciban.mail.spam_filter import SpamFilter as SpamFilter

_NAMES = {
    "mailboxes": ["Message", "read_messages"],
    "results": ["Changes", "Status", "Thresholds", "Verdict"],
    "spam_filter": ["SpamFilter"],
}
__getattr__ = lazy_names(__name__, _NAMES)
