package v1alpha1

// These are on the pods whose domain the controller assigns.
const (
	// SchedulingGate is added to a new pod that belongs to a policy, and removed when the pod is assigned a domain.
	SchedulingGate = GroupName + "/topology"
	// WaitingForLabel is added and removed with SchedulingGate. Its value is a [WaitingFor].
	WaitingForLabel = GroupName + "/waiting-for"

	// DomainAnnotation names the domain that a pod is assigned to.
	DomainAnnotation = GroupName + "/domain"
	// AddedAffinityAnnotation repeats the requirements that were added to each term of the pod's required node affinity.
	AddedAffinityAnnotation = GroupName + "/added-node-affinity"
	// AssignedAtAnnotation is the time of the assignment, in RFC 3339. The fallback's wait counts from it.
	AssignedAtAnnotation = GroupName + "/assigned-at"
)

// PreemptionTaint keeps other schedulers' pods off a node on which our scheduler has preempted, until the preemptor is bound.
const PreemptionTaint = GroupName + "/preemption"

// WaitingFor says why a pod still has SchedulingGate.
type WaitingFor string

const (
	// WaitingForController is set at admission. The controller has not looked at the pod yet.
	WaitingForController WaitingFor = "controller"
	// WaitingForOtherGates means that the pod is assigned once its other scheduling gates are gone.
	WaitingForOtherGates WaitingFor = "other-gates"
	// WaitingForPolicy means that the pod's policy is missing or invalid, or does not select it.
	WaitingForPolicy WaitingFor = "policy"
	// WaitingForVolume means that a PersistentVolumeClaim must be bound first, since its volume may decide the domain.
	WaitingForVolume WaitingFor = "volume"
	// WaitingForSlot means that the policy has no open slot that the pod could take.
	WaitingForSlot WaitingFor = "slot"
	// WaitingForCapacity means that the pod could not be replaced later, so it stays gated until there is free capacity or fallback.after has passed.
	WaitingForCapacity WaitingFor = "capacity"
)
