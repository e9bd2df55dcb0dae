"""What a kubelet does with a container's spec: variables, volumes, user, limits."""

import base64
import os

from rig.cluster import named, quantity, sidecar
from rig.containers import HARDENED, memory_limit


def _data(namespace, kind, reference):
    """The contents of a ConfigMap or Secret."""
    found = namespace.list(kind, f"--field-selector=metadata.name={reference['name']}")
    assert found or reference.get("optional"), f"{kind} {reference['name']} not found"
    data = found[0]["data"] if found else {}
    if kind == "secret":
        return {name: base64.b64decode(value).decode() for name, value in data.items()}
    return data


def variables(namespace, container):
    values = {}
    for source in container.get("envFrom", []):
        [(kind, reference)] = source.items()
        values |= _data(namespace, kind.removesuffix("Ref"), reference)
    for variable in container["env"]:
        if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
            values[variable["name"]] = _data(namespace, "secret", reference)[reference["key"]]
        else:
            values[variable["name"]] = variable["value"]
    return values


def _make_volume(namespace, pod, volume, folder):
    """Owned by root, with the modes that a kubelet leaves. A claim's folder outlives the pod."""
    claim = volume.get("persistentVolumeClaim")
    path = folder / (claim["claimName"] if claim else f"{pod['metadata']['uid']}-{volume['name']}")
    path.mkdir(exist_ok=True)
    path.chmod(0o777 if "emptyDir" in volume else 0o755)
    if claim and (group := pod["spec"]["securityContext"].get("fsGroup")):
        os.chown(path, 0, group)
        path.chmod(0o2775)
    for source in volume.get("projected", {}).get("sources", []):
        [(kind, reference)] = source.items()
        for name, text in _data(namespace, kind, reference).items():
            (path / name).write_text(text)
            (path / name).chmod(volume["projected"]["defaultMode"])
    return path


def podman_options(namespace, pod, folder):
    container = sidecar(pod)
    security = container["securityContext"]
    assert security["readOnlyRootFilesystem"] and not {"command", "args"} & container.keys()
    options = [*HARDENED, f"--user={security['runAsUser']}:{security['runAsGroup']}",
               *memory_limit(quantity(container["resources"]["limits"]["memory"]))]
    if group := pod["spec"]["securityContext"].get("fsGroup"):
        options.append(f"--group-add={group}")
    for mount in container["volumeMounts"]:
        if not mount["name"].startswith("kube-api-access-"):
            volume = named(pod["spec"]["volumes"], mount["name"])
            options.append(f"--volume={_make_volume(namespace, pod, volume, folder)}:"
                           f"{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}")
    return options
