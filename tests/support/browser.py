"""Headless Chromium, which can reach only loopback, and the chat page as a user sees it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from serving import wait_for

DESKTOP = (1280, 800)
PHONE = (360, 740)


def start_chromium():
    # Given both paths, Selenium has no cause to run its manager, which downloads and reports.
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "Chromium or its driver is missing; run scripts/setup.sh test"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in [
        "--headless",
        "--no-sandbox",  # It cannot start as root, or in most containers.
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    def __init__(self, driver, url, size=DESKTOP, scheme="light", scale=1):
        self.driver = driver
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": scale}
        driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", screen | {"mobile": size == PHONE}
        )
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        driver.get(url)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)"
        return self.driver.execute_script(script, selector)

    def wait_for_texts(self, selector, *texts):
        wait_for(lambda: self.texts(selector) == list(texts), f"{selector} to show {texts}")

    def wait_for_error(self):
        return wait_for(lambda: self.find("[role=alert]").text, "an error")

    def focused(self):
        return self.driver.switch_to.active_element

    def set(self, **settings):
        self.find("#show-settings").click()
        for name, value in settings.items():
            field = self.find("#system" if name == "system" else f"[name={name}]")
            field.clear()
            field.send_keys(str(value))
        self.find("#show-settings").click()

    def send(self, text):
        self.find("#prompt").send_keys(text, Keys.ENTER)

    def wait_for_reply(self):
        wait_for(lambda: not self.find_all("[aria-busy]"), "the reply to end")

    def ask(self, text):
        self.send(text)
        self.wait_for_reply()

    def faults(self):
        """Script errors and breaches of the content security policy, since the last call."""
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["source"] != "network"]
