#!/bin/sh
# Prints where this machine gets Debian 12's packages.
apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p
