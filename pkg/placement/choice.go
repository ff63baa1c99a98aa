package placement

// Choose returns the first option in which the pod fits. The scheduler plugin and the controller both decide with it.
// It calls mayFallBack once, when only fallback domains are left.
func Choose(options []Option, mayFallBack func() bool, fits func(Option) bool) (Option, bool) {
	for i, option := range options {
		firstFallback := option.Step == Fallback && (i == 0 || options[i-1].Step != Fallback)
		if firstFallback && !mayFallBack() {
			break
		}
		if fits(option) {
			return option, true
		}
	}
	return Option{}, false
}

// ChooseToWaitIn returns the domain for a pod that fits in none of its options, so that an autoscaler adds a node there
// or the scheduler preempts. It prefers the earliest open slot in a domain that has not failed, then a fallback domain
// that has not failed. If all have failed, it returns the earliest open slot, and untried is false.
func (p *Policy) ChooseToWaitIn(options []Option, failed func(domain int) bool) (choice Option, untried, ok bool) {
	if len(options) == 0 {
		return Option{}, false, false
	}
	for i, option := range options {
		// An open fixed slot may use free capacity, but must not trigger a scale-up while a better domain is open.
		if i > 0 && option.Step == OpenFixedSlot {
			if !p.Domains[option.Domain].Fallback {
				continue
			}
			option.Step = Fallback
		}
		if !failed(option.Domain) {
			return option, true, true
		}
	}
	return options[0], false, true
}

// Wanted returns the domains of those options that are below their target.
func Wanted(options []Option) []int {
	var domains []int
	for _, option := range options {
		if option.Step == BelowTarget {
			domains = append(domains, option.Domain)
		}
	}
	return domains
}
