package plugin

import "time"

const (
	// freeErrors is how many errors in a row cause no back-off.
	freeErrors = 3
	// errorMemory is how long a group's errors count against it.
	errorMemory = 30 * time.Second
)

// backoff delays a group whose attempts keep ending in errors, such as failed binds. Activate bypasses the
// scheduler's own back-off, so without this one, a group that sorts first and always fails would starve all others.
type backoff struct {
	errors    int
	lastError time.Time
	// inAttempt makes an attempt count once, however many members and extension points report its error.
	inAttempt bool
}

func (b *backoff) beginAttempt() { b.inAttempt = true }
func (b *backoff) endAttempt()   { b.inAttempt = false }

func (b *backoff) fail(now time.Time) {
	if !b.inAttempt {
		return
	}
	if now.Sub(b.lastError) > errorMemory {
		b.errors = 0
	}
	*b = backoff{errors: b.errors + 1, lastError: now}
}

// delay returns a time, or the end of the back-off if that is later.
func (b *backoff) delay(t time.Time) time.Time {
	if end := b.lastError.Add(10 * time.Millisecond << min(b.errors, 10)); b.errors > freeErrors && end.After(t) {
		return end
	}
	return t
}
