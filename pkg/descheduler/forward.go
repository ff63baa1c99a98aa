package descheduler

import "github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins"

// Registry is [plugins.Registry].
var Registry = plugins.Registry
