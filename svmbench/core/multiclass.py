"""Moved to `svmbench.core.task`."""

from svmbench.core.task import Task as Task
from svmbench.core.task import TaskCertificate as TaskCertificate
from svmbench.core.task import balanced_weights as balanced_weights
from svmbench.core.task import certify_task as certify_task
from svmbench.core.task import class_members as class_members
