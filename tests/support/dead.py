"""Clusters as only AWS shows them: living ones of several sorts, and what dead ones have left."""

from kube_teardown.sandbox.clouds.aws.network import tag_list

DRIVERS = {"ebs.csi.aws.com/cluster": "true"}


def controllers(name):
    return {"elbv2.k8s.aws/cluster": name, "service.k8s.aws/stack": "shop/web"}


def balance(cloud, tags, *targets, group_tags=None):
    """A load balancer that sends to these instances or addresses. Returns its ARN and that of its target group."""
    elbv2, group = cloud.sandbox.client("elbv2"), cloud.network.target_group(tags if group_tags is None else group_tags)
    if targets:
        elbv2.register_targets(TargetGroupArn=group, Targets=[{"Id": id} for id in targets])
    return cloud.network.load_balancer(tags, target_group=group), group


def classic(cloud, *instances):
    name = cloud.network.classic_load_balancer(cloud.owned | {"kubernetes.io/service-name": "shop/old"}, [])
    members = [{"InstanceId": id} for id in instances]
    cloud.sandbox.client("elb").register_instances_with_load_balancer(LoadBalancerName=name, Instances=members)
    return name


def address_of(cloud, interface):
    (item,) = cloud.sandbox.client("ec2").describe_network_interfaces(NetworkInterfaceIds=[interface])[
        "NetworkInterfaces"
    ]
    return item["PrivateIpAddress"]


def attached_interface(cloud, instance, tags=None):
    interface = cloud.network.interface(tags or {}, description=f"aws-K8S-{instance}")
    cloud.sandbox.client("ec2").attach_network_interface(
        NetworkInterfaceId=interface, InstanceId=instance, DeviceIndex=1
    )
    return interface


def eks_cluster(cloud):
    role, network = f"arn:aws:iam::{cloud.account_id}:role/eks", {"subnetIds": [cloud.network.subnet_id]}
    cloud.sandbox.client("eks").create_cluster(name=cloud.cluster_name, roleArn=role, resourcesVpcConfig=network)


def empty_group(cloud, tags, **settings):
    """An Auto Scaling group of size 0."""
    name = f"nodes-{cloud.vpc_id}"
    data = {"ImageId": "ami-00000000", "InstanceType": "m5.large"}
    cloud.sandbox.client("ec2").create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)
    cloud.sandbox.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName=name,
        LaunchTemplate={"LaunchTemplateName": name, "Version": "1"},
        MinSize=0,
        MaxSize=0,
        VPCZoneIdentifier=cloud.network.subnet_id,
        Tags=[tag | {"PropagateAtLaunch": True} for tag in tag_list(tags)],
        **settings,
    )
    return name


def left_by_eks(cloud):
    """EKS's own security group, and what pins it. Returns their ids."""
    name, make = cloud.cluster_name, cloud.network
    group = make.group(cloud.owned | {"aws:eks:cluster-name": name}, f"eks-cluster-sg-{name}-")
    return {
        "group": group,
        "node's interface": make.interface({}, [group], "aws-K8S-i-0123456789abcdef0"),
        "control plane's interface": make.interface({}, [group], f"Amazon EKS {name}"),
        "rule": make.rule(make.group({}, "database-"), group),
    }
