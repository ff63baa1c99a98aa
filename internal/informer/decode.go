package informer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// A CRD's schema admits values that Go cannot decode, such as the time 2026-01-01t00:00:00z or the duration 1d. With a generated
// client, one such object fails every list and watch of its kind. Our clients drop the offending fields instead. A dropped status
// field is harmless, because the next status write replaces it. Any other dropped field marks the object as broken: see Defect.

// defectAnnotation is deliberately an invalid key, so nobody can store it, and the API server rejects a broken object that is written back.
const defectAnnotation = "cannot be decoded"

// Defect returns what could not be decoded in an object's spec, or nil. Callers must neither act on such an object nor treat it as deleted.
func Defect(object metav1.Object) error {
	if text := object.GetAnnotations()[defectAnnotation]; text != "" {
		return errors.New(text)
	}
	return nil
}

// InJSON returns a copy of a connection that uses JSON. The scheduler's connection uses protobuf, which custom resources do not support.
func InJSON(connection *rest.Config) *rest.Config {
	connection = rest.CopyConfig(connection)
	connection.ContentType, connection.AcceptContentTypes = runtime.ContentTypeJSON, ""
	return connection
}

// NewRESTClient returns the client of a group of custom resources, for a generated clientset's New.
func NewRESTClient(connection *rest.Config, version schema.GroupVersion, codecs serializer.CodecFactory) (*rest.RESTClient, error) {
	connection = InJSON(connection)
	connection.APIPath, connection.GroupVersion, connection.NegotiatedSerializer = "/apis", &version, lenientSerializer{codecs.WithoutConversion()}
	connection.UserAgent = cmp.Or(connection.UserAgent, rest.DefaultKubernetesUserAgent())
	return rest.RESTClientFor(connection)
}

type lenientSerializer struct{ runtime.NegotiatedSerializer }

func (s lenientSerializer) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return lenientDecoder{s.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type lenientDecoder struct{ strict runtime.Decoder }

// fields is a JSON object.
type fields map[string]json.RawMessage

// slowNumber matches the start of a string that could take minutes to parse as a quantity.
var slowNumber = regexp.MustCompile(`"(\s|\\[nrt])*[+-]?([0-9.]{65,}|[0-9.]*[eE][+-]?[0-9]{3,})`)

// Decode implements [runtime.Decoder].
func (d lenientDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if !slowNumber.Match(data) {
		if object, kind, err := d.strict.Decode(data, defaults, into); err == nil {
			return object, kind, nil
		}
	}
	return d.strict.Decode(d.repair(data), defaults, into)
}

// check returns an object's decoding error. It first replaces each slow number with text that fails only where a quantity is expected.
func (d lenientDecoder) check(data []byte) error {
	masked := slowNumber.ReplaceAll(data, []byte(`"x`))
	_, _, err := d.strict.Decode(masked, nil, nil)
	if err != nil && len(masked) != len(data) {
		return errors.New("a quantity may have at most 64 digits, and two in its exponent")
	}
	return err
}

// repair returns an object, or a list of them, without the fields that do not decode.
func (d lenientDecoder) repair(data []byte) []byte {
	var object fields
	var meta metav1.PartialObjectMetadata
	if d.check(data) == nil || json.Unmarshal(data, &object) != nil || json.Unmarshal(data, &meta) != nil {
		return data
	}
	if items := []json.RawMessage(nil); json.Unmarshal(object["items"], &items) == nil {
		for i := range items {
			items[i] = d.repair(items[i])
		}
		object["items"] = encode(items)
		return encode(object)
	}

	var inSpec, inStatus string
	d.prune(object, nil, func(part fields) []byte {
		part["apiVersion"], part["kind"] = encode(meta.APIVersion), encode(meta.Kind)
		return encode(part)
	}, func(path []string, err error) {
		if text := fmt.Sprintf("%.200s: %.200s", strings.Join(path, "."), err); path[0] == "status" {
			inStatus = cmp.Or(inStatus, text)
		} else {
			inSpec = cmp.Or(inSpec, text)
		}
	})
	if inSpec == "" {
		klog.ErrorS(errors.New(inStatus), "A part of an object's status cannot be decoded, and is left out", "kind", meta.Kind, "object", klog.KObj(&meta))
		return encode(object)
	}
	klog.ErrorS(errors.New(inSpec), "An object cannot be decoded, so its work waits until it is corrected", "kind", meta.Kind, "object", klog.KObj(&meta))
	metav1.SetMetaDataAnnotation(&meta.ObjectMeta, defectAnnotation, inSpec)
	object["metadata"] = encode(meta.ObjectMeta)
	return encode(object)
}

// prune deletes the innermost fields that do not decode; a list is deleted whole. wrap builds a complete object that has a part at path.
func (d lenientDecoder) prune(part fields, path []string, wrap func(fields) []byte, dropped func(path []string, err error)) {
	for _, key := range slices.Sorted(maps.Keys(part)) {
		err := d.check(wrap(fields{key: part[key]}))
		if err == nil {
			continue
		}
		path, wrapInner := append(slices.Clip(path), key), func(inner fields) []byte { return wrap(fields{key: encode(inner)}) }
		if inner := fields(nil); json.Unmarshal(part[key], &inner) == nil && d.check(wrapInner(fields{})) == nil {
			d.prune(inner, path, wrapInner, dropped)
			part[key] = encode(inner)
		} else {
			delete(part, key)
			dropped(path, err)
		}
	}
}

// encode marshals a value that was just decoded from JSON, so it cannot fail.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}
