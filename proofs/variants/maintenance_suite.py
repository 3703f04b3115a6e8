"""Each scenario of the sample's capability classes, against a flaw that it must catch. Every test here fails."""

from pathlib import Path

from proofs.variants.suite import Flawed
from seatrial import Resilience


class FlawedMaintenance(Flawed):
    source = Path(__file__).with_name("flawed_maintenance.py").read_text()
    mistake = ""
    """Unlike `flaw`, it is no part of the installation, so these tests can share an operator."""

    def resource(self, spec):
        made = super().resource(spec)
        made["metadata"]["annotations"] = {"flaw": self.mistake}
        return made

    def backup_request(self, database, bucket, name):
        made = super().backup_request(database, bucket, name)
        if self.mistake == "wrong-keys":
            keys = {bucket.key_id.key: "nobodys-key-id", bucket.secret_key.key: "nobodys-secret-key"}
            database.cluster.apply(
                {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": keys}
            )
            made["spec"]["to"]["secret"] = "keys"
        return made


class TestStaleBackup:
    profile = FlawedMaintenance(mistake="stale-backup")
    test_stale_backup = Resilience.test_backup_and_restore


class TestWrongKeys:
    profile = FlawedMaintenance(mistake="wrong-keys", replicas=1)
    test_wrong_keys = Resilience.test_backup_and_restore


class TestPrimaryOnlySetting:
    profile = FlawedMaintenance(mistake="primary-only-setting", replicas=2)
    test_primary_only_setting = Resilience.test_settings_reach_every_member


class TestRestartsAllAtOnce:
    profile = FlawedMaintenance(mistake="restarts-all-at-once", replicas=2)
    test_restarts_all_at_once = Resilience.test_bad_setting_taken_back


class TestOldPasswordWorks:
    profile = FlawedMaintenance(mistake="old-password-works", replicas=2)
    test_old_password_works = Resilience.test_password_rotation


class TestWrongSuccessor:
    profile = FlawedMaintenance(mistake="wrong-successor")
    test_wrong_successor = Resilience.test_switchover
