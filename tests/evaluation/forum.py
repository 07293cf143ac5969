"""The made-up forum, with threads that link to it and quote their questions."""

from tests.made_up import THREADS, thread

SITE = "forum.example.org"
NAN_TITLE = "Loss becomes NaN after a few epochs"

LINKING = [
    thread(
        20,
        "Training diverges",
        f"I read [{NAN_TITLE}](https://{SITE}/t/loss-becomes-nan-after-a-few-epochs/8/2) and "
        "[the manual](https://docs.example.org/amp), and my objective still blows up.",
        "Use a smaller step.",
    ),
    thread(
        21,
        "Memory grows while I score my zebra photos",
        "Scoring the zebra photos takes ever more memory on the card.",
        f"See <https://{SITE}/t/2/2>. It is not https://{SITE}/t/9, which nobody solved, nor https://{SITE}/t/21.",
        accepted=False,
    ),
    thread(
        22,
        "Quokka weights do not load",
        "My marmalade checkpoint gives a strange complaint.\n\nIt came from a xylophone cluster.",
        "> **asker wrote:**\n>\n> My marmalade checkpoint\n\n> It came from a *xylophone* cluster.\n\n"
        f"Pass `map_location`, as [Quokka weights do not load](https://{SITE}/t/22/2) says.\n\n"
        "> The manual: storages are remapped.",
    ),
]
FORUM = [*THREADS, *LINKING]
