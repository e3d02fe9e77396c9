# The least that the `cloud` step needs in Google Cloud:
#   gcloud iam roles create kubeTeardown --project=PROJECT --file=deploy/gcp-role.yaml
title: kube-teardown
description: Deletes what a Kubernetes cluster's controllers left in Compute Engine.
stage: GA
includedPermissions:
  # Look. `plan` and `status` need only these.
  - compute.addresses.list
  - compute.backendServices.list
  - compute.disks.list
  - compute.firewalls.list
  - compute.forwardingRules.list
  - compute.globalAddresses.list
  - compute.globalForwardingRules.list
  - compute.healthChecks.list
  - compute.httpHealthChecks.list
  - compute.instanceGroups.list
  - compute.instances.list
  - compute.networkEndpointGroups.get
  - compute.networkEndpointGroups.list
  - compute.regionBackendServices.list
  - compute.regionHealthChecks.list
  - compute.regionSslCertificates.list
  - compute.regionTargetHttpProxies.list
  - compute.regionTargetHttpsProxies.list
  - compute.regionUrlMaps.list
  - compute.routes.list
  - compute.sslCertificates.list
  - compute.targetHttpProxies.list
  - compute.targetHttpsProxies.list
  - compute.targetPools.list
  - compute.urlMaps.list
  # Delete.
  - compute.addresses.delete
  - compute.addresses.deleteInternal
  - compute.backendServices.delete
  - compute.disks.delete
  - compute.firewalls.delete
  - compute.forwardingRules.delete
  - compute.globalAddresses.delete
  - compute.globalForwardingRules.delete
  - compute.healthChecks.delete
  - compute.httpHealthChecks.delete
  - compute.instanceGroups.delete
  - compute.networkEndpointGroups.delete
  - compute.regionBackendServices.delete
  - compute.regionHealthChecks.delete
  - compute.regionSslCertificates.delete
  - compute.regionTargetHttpProxies.delete
  - compute.regionTargetHttpsProxies.delete
  - compute.regionUrlMaps.delete
  - compute.routes.delete
  - compute.sslCertificates.delete
  - compute.targetHttpProxies.delete
  - compute.targetHttpsProxies.delete
  - compute.targetPools.delete
  - compute.urlMaps.delete
  - compute.networks.updatePolicy
  - compute.globalOperations.get
  - compute.regionOperations.get
  - compute.zoneOperations.get
  # Write the keep label.
  - compute.addresses.setLabels
  - compute.disks.setLabels
  - compute.forwardingRules.setLabels
  - compute.globalAddresses.setLabels
  - compute.globalForwardingRules.setLabels
