// Every operator's header includes this one, and needs nothing from torch's own.
#pragma once

#include <ATen/DeviceGuard.h>
#include <ATen/core/Generator.h>
