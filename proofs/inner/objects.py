def python_pod(cluster, name, script, image=None, **spec):
    container = {"name": "main", "image": image or cluster._access.python_image, "command": ["python3", "-uc", script]}
    content = {"terminationGracePeriodSeconds": 1, "containers": [container | spec.pop("container", {})], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": content}


SLEEP = "import time; time.sleep(9999)"
