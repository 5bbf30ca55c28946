"""Downloads the servers and the spaCy model ahead of the tests: `python -m tests.servers.download`."""

from tests.servers.java import classpath
from tests.servers.kafka import ARTIFACTS
from tests.servers.key_services import install_vault
from tests.servers.names_model import install_model
from tests.servers.registry import registry_jar

if __name__ == "__main__":
    classpath(*ARTIFACTS)
    registry_jar()
    install_vault()
    install_model()
