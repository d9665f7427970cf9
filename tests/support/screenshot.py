"""Takes the README's picture of the page: screenshot.py FILE [MODEL_FOLDER]"""

import contextlib
import random
import sys
import threading
import time

from browser import Page, start_chromium
from locations import smollm2_folder
from serving import serve

SIZE = (1280, 850)
PLOT_SECONDS = 60
OTHER_CLIENTS = 4


def keep_busy(server, seed, done):
    choose = random.Random(seed)
    while not done.wait(choose.uniform(0, 8)):
        question = f"Tell story number {choose.randrange(10**9)}, about a lighthouse."
        messages = [{"role": "user", "content": question}]
        length = choose.randrange(50, 200)
        server.post("/v1/chat/completions", json={"messages": messages, "max_tokens": length})


@contextlib.contextmanager
def other_clients(server):
    """Gives the plots something to show."""
    done = threading.Event()
    threads = [
        threading.Thread(target=keep_busy, args=(server, seed, done))
        for seed in range(OTHER_CLIENTS)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def main(file, model=None):
    flags = [] if model else ["--served-model-name", "SmolLM2-135M-Instruct"]
    with (
        serve(model or smollm2_folder(), *flags) as server,
        start_chromium() as chromium,
        other_clients(server),
    ):
        page = Page(chromium, server.url, size=SIZE)
        page.set(temperature=0, max_completion_tokens=200)
        page.find("#prompt").click()
        time.sleep(PLOT_SECONDS)
        page.ask("Write a Python function that reverses a string.")
        chromium.save_screenshot(file)


if __name__ == "__main__":
    main(*sys.argv[1:])
