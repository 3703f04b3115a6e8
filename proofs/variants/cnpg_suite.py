"""The scenarios that the sample cannot do, on CloudNativePG with a profile that does the wrong thing. All fail."""

from seatrial import CloudNativePG, Resilience, SecretKey


class Careless(CloudNativePG):
    replicas = 1
    mistake = ""

    def restore_to_time(self, backup, bucket, create, moment):
        return create(patch={"spec": {"bootstrap": {"recovery": {"backup": {"name": backup["metadata"]["name"]}}}}})

    def request_pause(self, database):
        database.cluster.delete("PersistentVolumeClaim", database.members()[0].claims[0])
        super().request_pause(database)

    def request_demotion(self, database):
        pass

    def is_demoted(self, state):
        return self.ready(state)

    def request_new_certificate(self, database):
        pass

    def tls_authority(self, name):
        return SecretKey(f"{name}-replication", "tls.crt") if self.mistake else super().tls_authority(name)


class TestCareless:
    profile = Careless()
    test_time_ignored = Resilience.test_point_in_time_recovery
    test_pause_drops_a_volume = Resilience.test_pause_and_resume
    test_never_demoted = Resilience.test_demotion_and_promotion
    test_never_renewed = Resilience.test_certificate_renewal


class TestWrongAuthority:
    profile = Careless(mistake="authority")
    test_wrong_authority = Resilience.test_certificate_renewal
