package validation

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

func TestValidateTopologySchedulingArgs(t *testing.T) {
	for args, want := range map[config.TopologySchedulingArgs]string{
		{}: "",
		{KubeConfigPath: "validation_test.go", KubeMaster: "https://api.example.com:6443"}: "",
		{KubeMaster: "api.example.com:6443"}:                                               "",
		{KubeMaster: "ftp://api.example.com"}:                                              "args.kubeMaster",
		{KubeMaster: "two words"}:                                                          "args.kubeMaster",
		{KubeConfigPath: "missing"}:                                                        "args.kubeConfigPath",
	} {
		err := ValidateTopologySchedulingArgs(field.NewPath("args"), &args)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%+v: got %v, want %q", args, err, want)
		}
	}
}
