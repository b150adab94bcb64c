// Checks that the services' responses justify each failed call, and each wait for an outage.
#pragma once

#include "cluster.hpp"
#include "traffic_log.hpp"

namespace stepwell::simulation {

/// Call it once the simulation has ended. It also tallies the kinds of the stored waits.
void check_failures(Cluster& cluster, const LoadPlan& plan, const TrafficLog& log);

}  // namespace stepwell::simulation
