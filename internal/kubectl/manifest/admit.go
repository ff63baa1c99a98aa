package manifest

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/manifests"
)

// The kinds of policy.
const (
	PolicyKind        = "TopologySchedulingPolicy"
	ClusterPolicyKind = "ClusterTopologySchedulingPolicy"
)

type policySchema struct {
	structural *schema.Structural
	types      validation.SchemaValidator
	rules      *cel.Validator
}

var schemas = map[string]func() policySchema{
	PolicyKind:        sync.OnceValue(func() policySchema { return loadSchema(manifests.PolicyCRD) }),
	ClusterPolicyKind: sync.OnceValue(func() policySchema { return loadSchema(manifests.ClusterPolicyCRD) }),
}

func loadSchema(text []byte) (s policySchema) {
	crd, properties := &apiextensionsv1.CustomResourceDefinition{}, &apiextensions.JSONSchemaProps{}
	utilruntime.Must(yaml.Unmarshal(text, crd))
	utilruntime.Must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, properties, nil))
	var err error
	s.structural, err = schema.NewStructural(properties)
	utilruntime.Must(err)
	s.types, _, err = validation.NewSchemaValidator(properties)
	utilruntime.Must(err)
	s.rules = cel.NewValidator(s.structural, true, celconfig.PerCallLimit)
	return s
}

// Admit defaults and validates a policy with the API server's own code and the shipped CRD. It changes the object, whose kind must be that of T.
func Admit[T v1alpha1.TopologySchedulingPolicy | v1alpha1.ClusterTopologySchedulingPolicy](ctx context.Context, object *unstructured.Unstructured) (*T, error) {
	if want := v1alpha1.SchemeGroupVersion.String(); object.GetAPIVersion() != want {
		return nil, fmt.Errorf("apiVersion %q is not supported: write %s", object.GetAPIVersion(), want)
	}
	s := schemas[object.GetKind()]()
	delete(object.Object, "status")
	_, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	unknown = append(unknown, pruning.PruneWithOptions(object.Object, s.structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("unknown field %s: correct the spelling or remove it", strings.Join(unknown, ", "))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.structural)
	defaulting.Default(object.Object, s.structural)
	errs := append(validation.ValidateCustomResource(nil, object.Object, s.types), listtype.ValidateListSetsAndMaps(nil, s.structural, object.Object)...)
	if len(errs) == 0 {
		errs, _ = s.rules.Validate(ctx, nil, s.structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	if len(apivalidation.NameIsDNSSubdomain(object.GetName(), false)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), object.GetName(), "must be a lower-case DNS name"))
	}
	if len(errs) > 0 {
		return nil, errs[:min(len(errs), 3)].ToAggregate()
	}
	policy := new(T)
	return policy, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, policy)
}
