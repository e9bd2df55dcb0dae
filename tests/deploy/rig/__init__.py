"""A Kubernetes control plane, containers and private networks for the deployment tests."""
