"""Which post of a thread solves it."""

from dataclasses import dataclass

from rag.thread import Post, Thread


@dataclass(frozen=True, slots=True)
class Solution:
    """`confirms` is the earlier post that holds the fix, when `post` only says that it worked."""

    post: Post
    marked: bool
    confirms: Post | None = None


def find_solution(thread: Thread) -> Solution | None:
    for post in thread.answers:
        if post.accepted or thread.is_note:
            return Solution(post, marked=True)
    return None
