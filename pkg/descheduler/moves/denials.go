package moves

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
)

// maxDenialBackoff caps the back-off after a denial.
const maxDenialBackoff = time.Hour

// Denials are the pods and workloads whose eviction or release an admission webhook or policy has denied. Some webhooks
// deny an eviction and restart the pod themselves, so asking again is not harmless.
type Denials struct {
	clock clock.PassiveClock
	byUID *cache.Expiring
}

type denial struct {
	text    string
	backoff time.Duration
	until   time.Time
}

// NewDenials returns an empty record.
func NewDenials(clock clock.Clock) *Denials {
	return &Denials{clock: clock, byUID: cache.NewExpiringWithClock(clock)}
}

// isDenial matches the API server's message, because a webhook chooses its own status code.
func isDenial(err error) bool {
	return strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request")
}

// add starts a back-off that is twice as long as the last one.
func (d *Denials) add(uid types.UID, text string) *BlockReason {
	backoff := min(max(2*d.get(uid).backoff, rejectionRetry), maxDenialBackoff)
	d.byUID.Set(uid, denial{text: text, backoff: backoff, until: d.clock.Now().Add(backoff)}, backoff+maxDenialBackoff)
	return d.blocked(uid)
}

// check returns nil unless a pod or its workload is backing off.
func (d *Denials) check(pod *corev1.Pod) *BlockReason {
	return cmp.Or(d.blocked(pod.UID), d.blocked(ControllerOf(pod)))
}

func (d *Denials) blocked(uid types.UID) *BlockReason {
	last := d.get(uid)
	if left := last.until.Sub(d.clock.Now()); left > 0 {
		return &BlockReason{Text: last.text, RetryIn: left}
	}
	return nil
}

func (d *Denials) get(uid types.UID) denial {
	stored, _ := d.byUID.Get(uid)
	last, _ := stored.(denial)
	return last
}
