"""Gives every trainer a gate inside each save, and copies its link's log to a file."""

import logging
import os
import re
import sys

from gate import FOLDER, pass_through


def hold_before_manifest(event, arguments):
    is_write = event == "open" and arguments[1] == "w"
    if is_write and (found := re.search(r"step-(\d+)\.\d+/manifest", str(arguments[0]))):
        pass_through(f"save-{found[1]}")
    if is_write and re.search(r"/examined-[1-9]\d*\.safetensors", str(arguments[0])):
        pass_through("second-part")


def copy_the_log():
    copy = logging.FileHandler(FOLDER / f"link-{os.getpid()}", delay=True)
    logging.getLogger("service.training.link").handlers = [copy]


if "service.training" in sys.orig_argv:
    sys.addaudithook(hold_before_manifest)
    copy_the_log()
    os.register_at_fork(after_in_child=copy_the_log)
