"""A chat with one contradiction, and waiting for a workspace's job."""

CHAT = (
    "User: The inventory API listens on port 8080.\nAssistant: Understood.\nUser: The inventory API listens on port "
    "9090.\nAssistant: Fine."
)


def finished(job):
    assert job.wait(180)
    assert job.error is None
    return job.result
