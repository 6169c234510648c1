<messageSchema id="3" version="0"><types><composite name="messageHeader">
  <type name="blockLength" primitiveType="uint16"/><type name="templateId" primitiveType="uint16"/>
  <type name="schemaId" primitiveType="uint16"/><type name="version" primitiveType="uint16"/></composite></types>
  <message name="Tick" id="7"><field name="px" id="1" type="double"/><field name="size" id="2" type="uint32"/>
  <field name="ts" id="3" type="int64"/></message></messageSchema>
